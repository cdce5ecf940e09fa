"""What the adapter relies on inside transformers' Trainer, beyond its documentation.

Each check is made when a Loader is used, and is an error if the Trainer has changed.
"""

from unisample.adapters.private_names import require_uses


def check_training_loop() -> None:
    """Require a loop that calls the public methods which we override, and ends an epoch if told."""
    require_uses("transformers:Trainer._inner_training_loop", "set_initial_training_values")
    require_uses(
        "transformers:Trainer._run_epoch",
        "get_resumed_dataloader",
        "get_batch_samples",
        "should_epoch_stop",
    )
    require_uses("transformers:Trainer._save_checkpoint", "save_model")


def check_evaluation_loop() -> None:
    """Require a loop that repeats each loss, and gathers through `gather_function`."""
    require_uses(
        "transformers:Trainer.evaluation_loop", "prediction_step", "repeat", "gather_function"
    )
