"""Servers that speak OpenAI's protocols."""

from studio.sdk import Json

OPENAI_URL = "https://api.openai.com/v1"
_HOSTED = {
    "Google Gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "OpenRouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "Mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "DeepSeek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "Groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "xAI": ("https://api.x.ai/v1", "XAI_API_KEY"),
}
_LOCAL_PORTS = {"Ollama": 11434, "LM Studio": 1234, "llama.cpp": 8080, "vLLM": 8000}

PRESETS: dict[str, dict[str, Json]] = {
    "OpenAI": {"base_url": OPENAI_URL, "api_key_env": "OPENAI_API_KEY"},
    "OpenAI (Responses API)": {"base_url": OPENAI_URL, "api_key_env": "OPENAI_API_KEY", "api": "responses"},
    **{name: {"base_url": url, "api_key_env": variable} for name, (url, variable) in _HOSTED.items()},
    **{
        name: {"base_url": f"http://localhost:{port}/v1", "input_price": 0, "output_price": 0}
        for name, port in _LOCAL_PORTS.items()
    },
    "Any compatible server": {"base_url": ""},
}
