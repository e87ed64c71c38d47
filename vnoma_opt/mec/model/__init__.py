"""The parts of the general model of `mec`. They share no code with the exact method."""
