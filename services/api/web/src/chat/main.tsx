import { mount } from "../ui/mount";
import { ChatApp } from "./ChatApp";

mount(<ChatApp />);
