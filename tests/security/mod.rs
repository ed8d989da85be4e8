//! Logins, access, and keeping secrets.

mod access;
mod kerberos;
mod logins;
mod oauth;
mod secrets;
mod users;
