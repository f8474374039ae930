"""Whatever spans packages: record, judge, review, deliver, the demo."""
