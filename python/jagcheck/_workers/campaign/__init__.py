"""The parts of `jagcheck.campaign`: its slices, their workers, and the folder that keeps them."""
