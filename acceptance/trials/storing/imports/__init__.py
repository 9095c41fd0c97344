"""Folders of runs, imported by a job: all of them or none, and in short transactions.

1. It stores the files and checks every run, with no lock held. Only this step can refuse.
2. It registers the runs, a few at a time. Doing that twice is harmless, so any worker can go on.

Until then the trial `is_importing`: nothing is judged, proposed, signed or exported.
"""
