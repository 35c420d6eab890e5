"""What a library's own files say about it. None of its code runs."""
