from torch import nn

from advua.models.normalize import Normalize


def resnet(shape: tuple[int, int, int], classes: int, name: str) -> nn.Module:
    """A timm ResNet with the usual stem for small images: one 3x3 convolution and no pooling."""
    import timm  # takes seconds, so only its models pay

    network = timm.create_model(name, num_classes=classes, in_chans=shape[0])
    network.conv1 = nn.Conv2d(shape[0], 64, 3, padding=1, bias=False)
    network.maxpool = nn.Identity()
    return nn.Sequential(Normalize(), network)
