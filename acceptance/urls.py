from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

urlpatterns = [
    path("", include("acceptance.accounts.urls")),
    path("", include("acceptance.notices.urls")),
    path("", include("acceptance.signing.urls")),
    path("", include("acceptance.trials.urls")),
    path("", include("acceptance.editor.urls")),
    path("", include("acceptance.nodes.urls")),
    path("", include("acceptance.review.urls")),
    path("", include("acceptance.fleet.urls")),
    path("", include("acceptance.offers.urls")),
    path("", include("acceptance.inspections.urls")),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="schema"),
    path(
        "api/v1/docs/",
        SpectacularSwaggerSplitView.as_view(template_name="api_docs.html"),
        name="api-docs",
    ),
]

handler400 = "acceptance.common.views.bad_request"
handler403 = "acceptance.common.views.forbidden"
handler404 = "acceptance.common.views.not_found"
handler500 = "acceptance.common.views.server_error"
