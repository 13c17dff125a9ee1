"""The playground of a model of text. It is loaded only for one."""
