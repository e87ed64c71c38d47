"""Studies: solvers × instances × seeds, run in workers, stored, and scored on one reference."""
