"""Vehicle traces and base-station lists, turned into the positions that a generator takes."""
