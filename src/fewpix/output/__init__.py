"""Putting results where people work: tables, folders, detection files and reports."""
