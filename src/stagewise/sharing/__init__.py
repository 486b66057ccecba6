"""Questions about all of a table's rows, when this process may hold only some of them."""

from stagewise.sharing.share import ALONE, Peers, Share

__all__ = ["ALONE", "Peers", "Share"]
