"""The learners. They know Gymnasium and no problem; running a policy needs only NumPy."""
