from oidc_provider_mock import run_server_in_thread

from tests.acceptance.accounts.test_signing_in import code_for
from tests.journeys.person import PASSWORD, Person
from tests.portal import Portal


def through_the_provider(person, button, subject):
    person.press(button)
    person.page.locator("input[name=sub]").first.fill(subject)
    person.press("Authorize")


def test_a_linked_account_signs_in_through_its_provider_and_a_second_factor(tmp_path, chromium):
    portal, person = Portal(tmp_path), Person(chromium, "customer")
    # The provider's own page wants a style sheet from the internet.
    person.page.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
    with run_server_in_thread() as provider:
        portal.environment |= {
            "RACKPROOF_OIDC_ISSUER": f"http://127.0.0.1:{provider.server_port}",
            "RACKPROOF_OIDC_CLIENT_ID": "rackproof",
            "RACKPROOF_OIDC_SECRET": "a secret",
            "RACKPROOF_OIDC_NAME": "Example ID",
        }
        with portal:
            person.page.goto(portal.set_up_link)
            person.create_account(**{"E-mail address": "customer@example.org"})
            person.press("Create the administrator")
            person.choose_in_menu("Sign out")
            person.look("sign-in")
            through_the_provider(person, "Sign in with Example ID", "customer@example.org")
            person.sees("No account is linked")
            assert person.faults.pop().startswith("403")

            person.page.goto(portal.url)
            person.fill({"E-mail address": "customer@example.org", "Password": PASSWORD})
            person.press("Sign in")
            person.choose_in_menu("Account")
            person.look("account")
            person.follow("Change your password")
            person.look("password")
            person.choose_in_menu("Account")
            person.follow("Manage the link")
            person.look("links")
            through_the_provider(person, "Link Example ID", "employee-7")
            person.look("confirm")
            person.page.locator("input[name=password]").fill(PASSWORD)
            person.press("Confirm")
            person.choose_in_menu("Test customer Ltd")
            person.look("organisation")
            person.press("Require a second factor")
            person.look("second-factor")
            secret = person.page.locator("#authenticator_secret").input_value()
            person.page.locator("input[name=code]").fill(code_for(secret))
            person.press("Activate")
            person.look("recovery-codes")
            person.choose_in_menu("Sign out")

            person.fill({"E-mail address": "customer@example.org", "Password": PASSWORD})
            person.press("Sign in")
            person.sees("Your account is linked to Example ID")
            person.look("linked")
            assert person.faults.pop().startswith("403")
            person.page.goto(portal.url)
            through_the_provider(person, "Sign in with Example ID", "employee-7")
            person.look("code")
            person.page.locator("input[name=code]").fill(code_for(secret, 1))
            person.press("Sign In")
            person.sees("Start a trial")
            person.page.goto(f"{portal.url}/api/v1/docs/")
            person.page.get_by_text("Registers a run").or_(
                person.page.get_by_text("/api/v1/enrol/")
            ).first.wait_for()

    assert person.faults == []
