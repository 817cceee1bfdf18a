"""Text tables as people save them: their layout, their lines and their cells."""
