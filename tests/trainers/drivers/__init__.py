"""A module per trainer, which runs a `Job` in that trainer's usual way. Each has:

`train(job)`: the batches that the model was given, as `record` makes them.
`evaluate(job)`: the ids of the rows that one evaluation counted, on all ranks together.
`ACCUMULATES`: whether the trainer has gradient accumulation.
`train_on_two(job)` and `evaluate_on_two(job)`, if it has ranks: the same on two processes, with
the ranks' batches of each step joined in rank order. The evaluation may come from the training's
launch, so call them in that order.
"""
