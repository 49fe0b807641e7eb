"""Self-contained HTML pages and CSV tables. Users' text stays text in both."""
