"""Which benchmarks a change can affect: what each one runs, held against what differs between the two trees."""
