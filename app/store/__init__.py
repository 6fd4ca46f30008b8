"""Chats on disk, in SQLite."""
