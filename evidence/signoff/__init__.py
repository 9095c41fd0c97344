"""Signatures, seals and what follows from them. The portal and `verify` share these rules."""

import warnings

# pyHanko imports a class that cryptography has deprecated, which is nothing that users can mend.
warnings.filterwarnings("ignore", message="DSA is deprecated")
