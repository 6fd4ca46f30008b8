"""The programs that PyInstaller makes, and how it makes them."""
