"""Classes shaped like torch's and MindSpore's data APIs, for ported code. See docs/porting.md."""
