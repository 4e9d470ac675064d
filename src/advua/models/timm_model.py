from typing import Any

import timm
from torch import nn

from advua.core.checks import InputError, check_choice
from advua.models.normalize import Normalize, NormalizeChannels
from advua.models.shape import image_shape, resizing


def timm_model(
    shape: tuple[int, ...], classes: int, name: str | None, pretrained: bool, size: int | None = None
) -> nn.Sequential:
    """Any timm model. It is resized to `size` inside, so that epsilon stays a bound on the data's own pixels.

    With no `size`, a model that is pretrained or has a fixed input size gets its own size.
    """
    channels, *sides = image_shape(shape)
    check_choice("model.pretrained", pretrained, [True, False])
    if not isinstance(name, str) or not timm.is_model(name):
        raise InputError(f"model.name={name} is not a timm model. Name one, such as model.name=efficientnet_b0.")
    if pretrained and name not in timm.list_pretrained() and not timm.is_model_pretrained(name):
        raise InputError(f"timm has no weights for model.name={name}. Check its tag, or set model.pretrained=false.")
    own = timm.get_pretrained_cfg(name if pretrained else name.partition(".")[0]) or timm.models.PretrainedCfg()
    if size is None and (pretrained or own.fixed_input_size):
        size = own.input_size[-1]
    resize = resizing(sides, size)
    options: dict[str, Any] = {"img_size": size} if own.fixed_input_size else {}
    try:
        network = timm.create_model(name, pretrained, num_classes=classes, in_chans=channels, **options)
    except (OSError, RuntimeError, AssertionError) as error:
        raise InputError(
            f"model.name={name} cannot be loaded ({error}). Check model.size. Pretrained weights come from the "
            "Hugging Face hub: connect to the network, or point HF_HOME at a cache that holds them."
        ) from error
    return nn.Sequential(NormalizeChannels(own.mean, own.std, channels) if pretrained else Normalize(), resize, network)
