"""The report of a study: one offline page, with CSV, LaTeX tables and vector figures beside it."""
