"""The libraries that fastnn is measured against, each set up to run at its best."""
