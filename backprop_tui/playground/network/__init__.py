"""The network lab: its walk, its dials, its faults and cures, its diagnoses and its facts."""
