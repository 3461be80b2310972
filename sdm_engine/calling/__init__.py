"""What every public function does with its arguments before the work, and its help."""
