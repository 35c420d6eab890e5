"""The compiler cache: the wrappers around ccache, its stores, and the division into shards."""
