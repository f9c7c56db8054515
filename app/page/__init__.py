"""The Gradio page. Its controls are Gradio components; its views are the modules of assets/js."""
