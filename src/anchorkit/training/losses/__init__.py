"""The losses, and the assignment of boxes to slots."""
