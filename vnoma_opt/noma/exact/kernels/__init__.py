"""The compiled parts of the exact method. They import little, so that few edits recompile them."""
