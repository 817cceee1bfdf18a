"""Who may do what: users, tokens, signed-in browsers and single sign-on."""
