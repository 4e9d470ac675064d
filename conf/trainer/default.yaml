# Arguments of Lightning's Trainer; add others with +trainer.NAME=VALUE.
max_epochs: ??? # from the preset
max_steps: -1
accelerator: auto
devices: 1
precision: auto # bf16-mixed where the hardware has bf16, else 32-true
check_val_every_n_epoch: 1
enable_progress_bar: true
enable_model_summary: false
inference_mode: false # held-out rows are attacked, which takes gradients
