"""Choosing anchor shapes. Everything here works on widths and heights in input pixels."""
