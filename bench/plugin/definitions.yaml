any:
  diskann-go:
    docker-tag: billion-scale-benchmark-diskann-go
    module: plugin.algorithm
    constructor: DiskannGo
    base-args: ["@metric"]
    run-groups:
      base:
        args: |
          [{}]
        query-args: |
          [{"recall": 0.9}, {"recall": 0.95}, {"recall": 0.99}]
