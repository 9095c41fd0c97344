"""One plan sent to several suppliers. Nothing here is ever shown to one of them."""
