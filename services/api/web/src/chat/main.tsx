import { isEmbedded } from "../ui/embedded";
import { mount } from "../ui/mount";
import { ChatApp } from "./ChatApp";
import { EmbeddedChat } from "./EmbeddedChat";
import { listenToHost } from "./host";

if (isEmbedded) listenToHost();
mount(isEmbedded ? <EmbeddedChat /> : <ChatApp />);
