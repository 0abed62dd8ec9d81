# Written by `make generate`. Do not edit.
defaultChannel: alpha
name: quorate
schema: olm.package
---
entries:
- name: quorate.v0.1.0
- name: quorate.v0.2.0
  replaces: quorate.v0.1.0
- name: quorate.v0.3.0
  replaces: quorate.v0.2.0
name: alpha
package: quorate
schema: olm.channel
