"""The receiver's side of a webhook."""

from collections.abc import Mapping

from pydantic import ValidationError
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

from askrelay.errors import AskRelayError, InvalidWebhook
from askrelay.models import TOLERANT, Event


def verify_webhook(body: bytes | str, headers: Mapping[str, str], secret: str) -> Event:
    """The event in a request, if `secret` signed it in the last five minutes.

    Pass the body exactly as it arrived: JSON that was parsed and written again does not verify.
    """
    try:
        webhook = Webhook(secret.strip())
    except (EmptyWebhookSecretError, ValueError):
        raise AskRelayError("the webhook secret must be whsec_ followed by base64") from None
    try:
        webhook.verify(body, dict(headers.items()), json_parse=False)
        return Event.model_validate_json(body, context=TOLERANT)
    except ValidationError:
        raise InvalidWebhook("the body is signed, but is not an askrelay event") from None
    except (WebhookVerificationError, UnicodeError) as error:
        raise InvalidWebhook(str(error)) from None
