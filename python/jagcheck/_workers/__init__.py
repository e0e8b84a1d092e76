"""Running a kernel apart from its test: in one worker, in shards, or as a campaign."""
