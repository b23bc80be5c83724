import { Navigate, NavLink, useParams } from "react-router";
import { useSession } from "../auth/session";
import { SingleSignOn } from "../sso/SingleSignOn";
import { Page } from "../ui/Page";
import { Account } from "./Account";
import { Audit } from "./Audit";
import { Budgets } from "./Budgets";
import { ChannelAccounts } from "./ChannelAccounts";
import { Keys } from "./Keys";
import { Members } from "./Members";
import { useMessages } from "./messages";

const TABS = [
  { name: "members", least: "viewer", Content: Members },
  { name: "keys", least: "owner", Content: Keys },
  { name: "budgets", least: "viewer", Content: Budgets },
  { name: "audit", least: "owner", Content: Audit },
  { name: "channels", least: "viewer", Content: ChannelAccounts },
  { name: "sso", least: "platform_admin", Content: SingleSignOn },
  { name: "account", least: "viewer", Content: Account },
] as const;

export function Component() {
  const messages = useMessages();
  const { may } = useSession();
  const { tab } = useParams();
  const tabs = TABS.filter((each) => may(each.least));
  const shown = tabs.find((each) => each.name === tab);
  if (!shown) return <Navigate to="/settings/members" replace />;
  return (
    <Page title={messages.title}>
      <nav className="tabs" aria-label={messages.title}>
        {tabs.map(({ name }) => (
          <NavLink key={name} to={`/settings/${name}`}>
            {messages.tabs[name]}
          </NavLink>
        ))}
      </nav>
      <shown.Content />
    </Page>
  );
}
