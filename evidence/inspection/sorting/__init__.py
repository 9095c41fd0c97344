"""From a folder or an archive in any layout to a `Delivery`.

unpacking ─▶ contents ─▶ naming (words, path_names) ─▶ placing ─▶ grouping (dating)
"""

from evidence.inspection.sorting.sort import sort_delivery

__all__ = ["sort_delivery"]
