"""What `upload.js` calls to send a large file in pieces."""

from django import forms
from django.core import signing
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_POST

from acceptance.accounts.actors import signed_in
from acceptance.accounts.models import Role
from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.storing import transfers
from acceptance.trials.storing.upload_forms import receipt_salt
from evidence.formats.limits import DELIVERY_BYTES


class PieceForm(forms.Form):
    fingerprint = forms.CharField(max_length=1000)
    size = forms.IntegerField(min_value=1)
    number = forms.IntegerField(min_value=0, required=False)
    piece = forms.FileField(required=False)


@require_POST
def transfer(request: HttpRequest) -> JsonResponse:
    """Takes a piece. Without one, says which are `missing` or gives the whole file's `receipt`."""
    user, form = signed_in(request), PieceForm(request.POST, request.FILES)
    if not user.memberships.exclude(role=Role.VIEWER).exists():
        raise PermissionDenied("Uploading needs the role of engineer.")
    if not form.is_valid():
        return JsonResponse({"detail": "The upload is malformed. Reload the page."}, status=400)
    sent = form.cleaned_data
    own = transfers.Transfer.of(user.id, sent["fingerprint"], sent["size"])
    try:
        blobs.check_size(own.size, most=DELIVERY_BYTES)
        if sent["piece"]:
            own.add(sent["number"] or 0, sent["piece"])
            return JsonResponse({})
    except Refused as refusal:
        return JsonResponse({"detail": str(refusal)}, status=400)
    # In this order, since the pieces go once they are joined.
    missing, blob = own.missing(), transfers.joined(own.id)
    if blob:
        receipt = signing.dumps([blob.sha256, blob.size], salt=receipt_salt(user.id))
        return JsonResponse({"receipt": receipt})
    if not missing:
        own.ask_to_join()
    trouble = jobs.trouble_with(own.id)
    return JsonResponse({"missing": missing, "bytes": transfers.PIECE_BYTES, "trouble": trouble})
