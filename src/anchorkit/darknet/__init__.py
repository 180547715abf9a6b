"""What Darknet's commands do, with its files and its conventions, by the same library."""
