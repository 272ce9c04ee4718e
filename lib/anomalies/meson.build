sources = files('anomalies.c', 'episodes.c', 'host_series.c')
uses = [compare_dep]
