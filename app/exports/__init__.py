"""Make the files that stand alone: HTML replays, reports and spreadsheets."""
