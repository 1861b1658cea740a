"""The talking photograph: the warp, its networks, head tracking and pasting. Chapter 17."""
