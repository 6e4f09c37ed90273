"""What stored records mean: baselines, a pull request's standing, series, shifts and headlines.

The terminal, the comment, the API and the pages only draw what is decided here.
"""
