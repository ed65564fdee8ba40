"""Search one model's settings, and judge the best against the defaults. `searcher` is the way in.

`space` says what may be tried, and `sampler` asks Optuna what to try next. `study` runs the trials, which `pruning`
ends early and `trial` records. `bench` trains and scores one choice of settings, for a trial and for `judgement`.
"""
