"""Scores that cannot flatter: folds, cross-validation, calibration and the papers' studies."""
