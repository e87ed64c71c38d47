"""The exact method for `mec` and `edge-cloud`. Start at `stages`, beside docs/theory-mec.md."""
