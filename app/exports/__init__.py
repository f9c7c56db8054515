"""Files that stand alone: HTML replays, reports and spreadsheets."""
