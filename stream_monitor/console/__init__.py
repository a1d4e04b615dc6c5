"""The downstream side: the operator's web page, feedback, notifications and the demo."""
