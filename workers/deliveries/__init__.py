"""From events to webhooks and messages. `dispatch.py` finds who is owed what; `delivery.py` sends it."""
