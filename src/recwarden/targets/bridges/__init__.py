"""RecBole and RecTools models, which run in the interpreter that their owner names."""
