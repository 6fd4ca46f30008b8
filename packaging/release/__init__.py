"""What packaging/build.py makes the installers with."""
